"""What commands print with: the report, tables, CSV and progress."""
