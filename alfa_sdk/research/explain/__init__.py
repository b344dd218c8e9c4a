"""The Alfa paper's pictures, for one photo and one profile, as a page."""
