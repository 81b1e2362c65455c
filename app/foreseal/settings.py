"""Configuration, read from `FORESEAL_*` environment variables."""

import json
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    StringConstraints,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MIB = 1 << 20
GIB = 1 << 30

Bytes = Annotated[PositiveInt, BeforeValidator(TypeAdapter(ByteSize).validate_python)]
"""A number of bytes, or a size such as `512MiB`."""

Right = Annotated[str, StringConstraints(pattern=r"^(custodian|analyst|reviewer|auditor|admin|project:.+)$")]
"""A role, or the membership of a project that is given by its name or id."""
Rights = Annotated[
    dict[str, list[Right]],
    NoDecode,
    BeforeValidator(lambda given: json.loads(given) if isinstance(given, str) else given),
]

LOOPBACK = ("127.0.0.1", "::1", "localhost")

_SHARED = SettingsConfigDict(frozen=True, env_ignore_empty=True, allow_inf_nan=False, hide_input_in_errors=True)


def is_private_channel(url: str) -> bool:
    """Whether what is sent there is encrypted, or stays on this machine."""
    parts = urlsplit(url)
    return bool(parts.hostname) and (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK))


class Limits(BaseSettings):
    """What one request or job may use. `FORESEAL_MAX_ROWS` sets `rows`, and so on."""

    model_config = _SHARED | {"env_prefix": "FORESEAL_MAX_"}

    file_bytes: Bytes = 2 * GIB
    rows: PositiveInt = 20_000_000
    columns: PositiveInt = 2_000
    document_bytes: Bytes = MIB
    criteria: PositiveInt = 50
    thresholds: PositiveInt = 20
    subgroup_levels: PositiveInt = 500
    results: PositiveInt = 50_000
    wait_seconds: PositiveFloat = 60
    onnx_seconds: PositiveFloat = 300
    onnx_bytes: Bytes = 4 * GIB
    evaluation_seconds: PositiveFloat = 3600
    evaluation_bytes: Bytes = 16 * GIB


class Settings(BaseSettings):
    """Where a deployment keeps its state. With `data_dir` alone, everything lives in that folder."""

    model_config = _SHARED | {"env_prefix": "FORESEAL_"}

    data_dir: Path = Path("foreseal-data")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    keys_dir: Path | None = None
    admin_token: SecretStr | None = Field(default=None, min_length=16)
    shutdown_seconds: PositiveFloat = 10
    root_path: str = Field(default="", pattern=r"^(/[A-Za-z0-9._~-]+)*$")
    """The sub-path under which a proxy serves the API and the console, such as /foreseal."""
    webhook_hosts: str = ""
    """The hosts to which webhooks may go, separated by commas."""
    oidc_issuer: str | None = None
    """The OpenID Connect provider whose JWTs are bearer tokens, exactly as their `iss` gives it."""
    oidc_audience: str | None = None
    oidc_client_id: str | None = None
    """The console's client at that provider. Without it, the console asks for a token."""
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid profile email"
    oidc_claim: str = "roles"
    """The claim that lists what its subject may do. Points lead into nested claims."""
    oidc_groups: Rights = {}
    """What each value of that claim gives. Without this, the values are `foreseal:` and a right."""
    oidc_subjects: Rights = {}
    """What each `sub` gives, for workloads whose tokens have no such claim."""
    session_seconds: PositiveInt = 8 * 3600
    session_idle_seconds: PositiveInt = 3600
    limits: Limits = Field(default_factory=Limits)

    @field_validator("oidc_issuer")
    @classmethod
    def _is_reached_safely(cls, issuer: str | None) -> str | None:
        if issuer and not is_private_channel(issuer):
            raise ValueError("it must be an https:// address, since the provider's keys are fetched from there")
        return issuer

    @field_validator("oidc_audience")
    @classmethod
    def _goes_with_an_issuer(cls, audience: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("oidc_issuer") and not audience:
            raise ValueError("it is needed with FORESEAL_OIDC_ISSUER, or tokens meant for any service would do here")
        return audience

    @field_validator("oidc_audience", "oidc_client_id", "oidc_client_secret", "oidc_groups", "oidc_subjects")
    @classmethod
    def _needs_an_issuer(cls, value: object, info: ValidationInfo) -> object:
        if value and "oidc_issuer" in info.data and not info.data["oidc_issuer"]:
            raise ValueError("it has no effect without FORESEAL_OIDC_ISSUER")
        return value

    @field_validator("database_url")
    @classmethod
    def _names_postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise ValueError("write it as postgresql://USER:PASSWORD@HOST/DATABASE, or leave it unset for SQLite")
        return url

    @field_validator("storage_url")
    @classmethod
    def _names_a_bucket_or_folder(cls, url: str | None) -> str | None:
        if url and (not url.startswith(("s3://", "file:///")) or (url.startswith("s3://") and "@" in url)):
            raise ValueError("write it as s3://BUCKET/PREFIX or file:///FOLDER; credentials go in AWS_* variables")
        return url

    @field_validator("admin_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not all("!" <= character <= "~" for character in token.get_secret_value()):
            raise ValueError("it must be printable ASCII, with no space or line end")
        return token
