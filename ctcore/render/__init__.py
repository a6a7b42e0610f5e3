"""Draws sections with Plotly, and as PDF, HTML, Word and Excel. Users' text stays text in all of them."""
