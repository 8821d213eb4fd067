"""Small invoices."""
