"""The Alfa paper's tables: each method's error, on each person of a data set."""
