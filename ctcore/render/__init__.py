"""Sections -> Plotly, PDF, HTML, Word and Excel. Users' text stays text in all of them."""
