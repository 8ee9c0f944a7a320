"""The drop-in descheduler: its loop, leader election, log and endpoints."""
