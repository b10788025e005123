"""Lists and reads the objects of an S3 bucket."""
