"""The model of time: trend, season, lasting shifts and events."""
