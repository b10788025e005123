"""Whether a run may go on, and what destroy removes."""
