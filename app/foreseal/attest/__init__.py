"""Signatures, the Merkle log's proofs and offline verification."""
