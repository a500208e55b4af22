"""The record of what is built, in the form that the warehouse and the run store share."""
