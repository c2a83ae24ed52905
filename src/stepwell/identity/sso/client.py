"""The OpenID Connect client: discovery, the code flow with PKCE, and checking an ID token.

It waits for the provider, so call it outside any transaction. Nothing is cached, so a new key counts at once.
"""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from threading import Semaphore
from typing import Any
from urllib.parse import quote, urlencode

from joserfc import jwt
from joserfc.errors import ClaimError, JoseError, MissingClaimError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from stepwell.core import clock
from stepwell.core.errors import Refusal, conflict, unauthenticated
from stepwell.core.jsondata import JsonObject, brief, loads
from stepwell.core.limits import KIB
from stepwell.core.messages import Message
from stepwell.identity.sso.claims import is_complete, with_userinfo
from stepwell.identity.sso.provider import DISCOVERY_PATH, Provider, is_secure_url, redirect_uri
from stepwell.operations.context import Services
from stepwell.outbound.guard import Guard, OutboundError

_SECONDS = 10
_MOST_WAITING = 8
"""How many of the server's threads may wait for one provider. The rest are for those who are signed in."""
_CLOCK_SKEW = 60
_BACKDATING = 600
"""How long before the request a token may say that it was issued. Entra ID dates its own 5 minutes back."""
_ROUNDING = 2
# Only those with a public key: neither `none`, nor one for which the client's secret would do.
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_SIGNATURES = JWSRegistry(algorithms=[*_ALGORITHMS, "EdDSA", "Ed25519"], strict_check_header=False)


@dataclass(frozen=True)
class Challenge:
    """What ties the provider's answer to one request."""

    state: str
    started_at: datetime
    fresh: bool
    """Whether the person must sign in anew, even if the provider still knows them."""


class Client:
    def __init__(self, services: Services, provider: Provider, challenge: Challenge) -> None:
        """Reads the provider's metadata."""
        self._services, self._provider, self._settings = services, provider, provider.settings
        self._challenge = challenge
        # Derived with the server key, so that neither is stored.
        self._nonce = services.vault.fingerprint("sso nonce", challenge.state)
        self._verifier = services.vault.fingerprint("sso pkce", challenge.state)
        self._redirect_uri = redirect_uri(services.settings, provider.account_key)
        self._metadata = self._request(self._settings.issuer + DISCOVERY_PATH)
        issuer = self._metadata.get("issuer")
        if not isinstance(issuer, str) or issuer.rstrip("/") != self._settings.issuer:
            why = Message("sso.other_issuer", "It calls itself {issuer}.", issuer=brief(issuer))
            raise self._unusable(why)
        self._issuer = issuer

    def authorization_url(self, ask_again: bool) -> str:
        scopes = ["openid", "email", "profile"]
        # Several providers send a claim such as `groups` only for a scope of that name.
        if (mapping := self._settings.roles_from) and mapping.claim in self._supported("scopes"):
            scopes.append(mapping.claim)
        digest = hashlib.sha256(self._verifier.encode()).digest()
        query = {
            "response_type": "code",
            "client_id": self._settings.client_id,
            "redirect_uri": self._redirect_uri,
            "scope": " ".join(dict.fromkeys(scopes)),
            "state": self._challenge.state,
            "nonce": self._nonce,
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
            **({"prompt": "login"} if self._challenge.fresh or ask_again else {}),
            # It obliges the provider to send `auth_time`. Some refuse 0.
            **({"max_age": "60"} if self._challenge.fresh else {}),
        }
        endpoint = self._endpoint("authorization_endpoint")
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query, quote_via=quote)}"

    def claims(self, answer: Mapping[str, str]) -> JsonObject:
        """Trades the code in the provider's `answer` for what it says of the person."""
        if answer.get("iss", self._issuer) != self._issuer:
            raise _bad_claim("iss")
        tokens = self._exchange(answer["code"])
        claims = self._verify(tokens.get("id_token"))
        if is_complete(claims, self._settings) or not self._metadata.get("userinfo_endpoint"):
            return claims
        bearer = {"Authorization": f"Bearer {quote(str(tokens.get('access_token')), safe='+/=!*:|$')}"}
        userinfo = self._request(self._endpoint("userinfo_endpoint"), bearer)
        if userinfo.get("sub") != claims["sub"]:
            raise _bad_claim("sub")
        return with_userinfo(claims, userinfo)

    def _exchange(self, code: str) -> JsonObject:
        client_id = self._settings.client_id
        secret = self._services.vault.decrypt(self._provider.encrypted_secret)
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": self._verifier}
        form["redirect_uri"] = self._redirect_uri
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        methods = self._supported("token_endpoint_auth_methods")
        if "client_secret_post" in methods and "client_secret_basic" not in methods:
            form |= {"client_id": client_id, "client_secret": secret}
        else:
            pair = f"{quote(client_id, safe='')}:{quote(secret, safe='')}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        return self._request(self._endpoint("token_endpoint"), headers, urlencode(form).encode())

    def _verify(self, id_token: object) -> JsonObject:
        keys: Any = self._request(self._endpoint("jwks_uri"))
        try:
            claims = jwt.decode(str(id_token), KeySet.import_key_set(keys), registry=_SIGNATURES).claims
        except (JoseError, ValueError, TypeError, KeyError):
            raise _bad_token(Message("sso.bad_signature", "is not signed with one of its keys")) from None
        now, client_id = clock.now().timestamp(), self._settings.client_id
        expected = jwt.JWTClaimsRegistry(
            int(now),
            _CLOCK_SKEW,
            iss={"essential": True, "value": self._issuer},
            aud={"essential": True, "value": client_id},
            azp={"value": client_id},
            nonce={"essential": True, "value": self._nonce},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        try:
            expected.validate(claims)
        except ClaimError as error:
            raise _bad_claim(error.claim, isinstance(error, MissingClaimError)) from None
        if isinstance(claims["aud"], list) and len(claims["aud"]) > 1 and "azp" not in claims:
            raise _bad_claim("aud")
        if len(claims["sub"]) > 255 or not claims["sub"].isprintable():
            raise _bad_claim("sub")
        if claims["iat"] < self._challenge.started_at.timestamp() - _BACKDATING:
            raise _bad_claim("iat")
        if self._challenge.fresh:
            _require_fresh(claims, self._challenge.started_at.timestamp(), now)
        return claims

    def _supported(self, what: str) -> list[object]:
        listed = self._metadata.get(f"{what}_supported")
        return listed if isinstance(listed, list) else []

    def _endpoint(self, name: str) -> str:
        if not is_secure_url(url := self._metadata.get(name)):
            raise self._unusable(Message("sso.no_endpoint", "It has no https:// {name}.", name=name))
        return str(url)

    def _request(self, url: str, headers: Mapping[str, str] = {}, body: bytes | None = None) -> JsonObject:
        turns = self._services.shared(_turns).setdefault(self._provider.account_id, Semaphore(_MOST_WAITING))
        if not turns.acquire(timeout=1):
            raise self._unusable(Message("sso.busy", "Too many sign-ins are waiting for it."))
        try:
            reply = self._services.shared(Guard).request(
                "GET" if body is None else "POST",
                url,
                headers={"Accept": "application/json", **headers},
                body=body,
                seconds=_SECONDS,
                most_bytes=512 * KIB,
            )
        except OutboundError as error:
            raise self._unusable(str(error)) from None
        finally:
            turns.release()
        try:
            document = loads(reply.body, "the reply")
        except Refusal:
            document = None
        if reply.is_success and isinstance(document, dict):
            return document
        # Only the error's code: its description may quote the secret.
        error_code = document.get("error") if isinstance(document, dict) else None
        status = f"HTTP {reply.status} {brief(error_code, 40) if error_code else reply.media_type[:40]}"
        why = Message("sso.bad_reply", "{url} answered with {status}.", url=url[:200], status=status)
        raise self._unusable(why)

    def _unusable(self, why: str) -> Refusal:
        return conflict(
            "sso.unusable",
            "The provider at {host} cannot be used now. {why} Try again, or tell an administrator.",
            host=self._provider.host,
            why=why,
        )


def _turns(services: Services) -> dict[str, Semaphore]:
    return {}


def _require_fresh(claims: JsonObject, left_at: float, now: float) -> None:
    """Refuses a sign-in from before the person left. Its age is by the provider's clock, which may be off."""
    signed_in_at = claims.get("auth_time")
    if not (signed_in_at and isinstance(signed_in_at, int | float)):
        raise unauthenticated(
            "sso.no_auth_time",
            "The provider does not say when you signed in, which a signature needs. An administrator must "
            "have it send auth_time.",
        )
    if not claims["iat"] - (now - left_at) - _ROUNDING <= signed_in_at <= now + _CLOCK_SKEW:
        raise unauthenticated(
            "sso.not_fresh",
            "The provider did not have you sign in again, which a signature needs. Sign out there, and "
            "try again.",
        )


def _bad_claim(claim: str, is_missing: bool = False) -> Refusal:
    if is_missing:
        return _bad_token(Message("sso.missing_claim", "has no {claim}", claim=claim))
    if claim in ("exp", "iat", "nbf"):
        return _bad_token(Message("sso.wrong_age", "is too old, or one of the two clocks is wrong"))
    named = {
        "iss": Message("sso.wrong_issuer", "is from another issuer"),
        "aud": Message("sso.wrong_audience", "is for another client"),
        "nonce": Message("sso.wrong_nonce", "is for another sign-in"),
    }
    other = Message("sso.wrong_claim", "has a wrong {claim}", claim=claim)
    return _bad_token(named.get("aud" if claim == "azp" else claim, other))


def _bad_token(fault: Message) -> Refusal:
    return unauthenticated(
        "sso.bad_token",
        "The provider's ID token {fault}, so nothing was changed. Try again, or tell an administrator.",
        fault=fault,
    )
