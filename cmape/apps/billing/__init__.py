"""Metering slices, invoicing their tenants, and recommending tariffs."""
