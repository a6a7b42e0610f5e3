"""What does a risk's own history add to its factors, and how far is each risk's experience believed?"""
