"""Each check turns result tables and thresholds into a colour and a finding."""
