"""Configuration, read from `FORESEAL_*` environment variables."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

MIB = 1 << 20
GIB = 1 << 30

Bytes = Annotated[PositiveInt, BeforeValidator(TypeAdapter(ByteSize).validate_python)]
"""A number of bytes, or a size such as `512MiB`."""

_SHARED = SettingsConfigDict(frozen=True, env_ignore_empty=True, allow_inf_nan=False, hide_input_in_errors=True)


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
    limits: Limits = Field(default_factory=Limits)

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
