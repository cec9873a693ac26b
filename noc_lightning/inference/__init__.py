"""Photo in, caption out; and pictures, reports and analyses of the results."""
