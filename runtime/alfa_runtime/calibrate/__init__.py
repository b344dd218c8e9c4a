"""`alfa calibrate`: a page in the browser shows the dots, and this package does the rest."""
