"""Which release may follow which, and what becomes of CRDs and stored versions."""
