"""What is derived from the server key: encryption, fingerprints and the evidence signature."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from stepwell.core.errors import bad_input, conflict

_SHORTEST_KEY = 32


class Vault:
    def __init__(self, key: str) -> None:
        self.key = key
        if len(self.key) < _SHORTEST_KEY:
            raise bad_input(
                "operations.short_server_key",
                "The server key needs at least {shortest} characters.",
                shortest=_SHORTEST_KEY,
            )
        self._fernet = Fernet(base64.urlsafe_b64encode(self._derive("secrets")))

    def encrypt(self, secret: str) -> str:
        return self._fernet.encrypt(secret.encode()).decode()

    def decrypt(self, stored: str) -> str:
        try:
            return self._fernet.decrypt(stored).decode()
        except InvalidToken:
            raise conflict(
                "operations.other_server_key",
                "A secret was stored under another server key. Use that key, or save it again.",
            ) from None

    def fingerprint(self, purpose: str, text: str) -> str:
        """Makes a hash that cannot be guessed from, or forged, without the server key."""
        return hmac.digest(self._derive(f"fingerprint:{purpose}"), text.encode(), "sha256").hex()

    def signing_key(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self._derive("evidence"))

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self.key.encode(), purpose.encode(), "sha256")
