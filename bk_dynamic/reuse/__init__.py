"""Reuse of steps and the rule for deploys: fingerprints, the ledger of runs, and which passes count."""
