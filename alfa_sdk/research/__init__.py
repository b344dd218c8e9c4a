"""The Alfa paper's tables and figures: `alfa compare` and `alfa explain`."""
