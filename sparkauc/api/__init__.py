"""The DataFrame functions, and the query builders that the public modules share."""
