"""Where runs are kept: files under keys, on local disk or in S3."""
