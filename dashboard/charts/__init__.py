"""Plotly figures, as JSON for static/testyard/charts.js to draw in the page's colours."""
