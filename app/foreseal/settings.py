"""Configuration, read from `FORESEAL_*` environment variables."""

from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

MIB = 1 << 20
GIB = 1 << 30


class Limits(BaseSettings):
    """What one request or job may use. `FORESEAL_MAX_ROWS` sets `rows`, and so on."""

    model_config = SettingsConfigDict(env_prefix="FORESEAL_MAX_", frozen=True)

    file_bytes: PositiveInt = 2 * GIB
    rows: PositiveInt = 20_000_000
    columns: PositiveInt = 2_000
    document_bytes: PositiveInt = MIB
    criteria: PositiveInt = 50
    thresholds: PositiveInt = 20
    subgroup_levels: PositiveInt = 500
    results: PositiveInt = 50_000
    wait_seconds: PositiveFloat = 60
    onnx_seconds: PositiveFloat = 300
    onnx_bytes: PositiveInt = 4 * GIB
    evaluation_seconds: PositiveFloat = 3600
    evaluation_bytes: PositiveInt = 16 * GIB


class Settings(BaseSettings):
    """Where a deployment keeps its state. With `data_dir` alone, everything lives in that folder."""

    model_config = SettingsConfigDict(env_prefix="FORESEAL_", frozen=True, env_ignore_empty=True)

    data_dir: Path = Path("foreseal-data")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    keys_dir: Path | None = None
    admin_token: SecretStr | None = Field(default=None, min_length=16)
    limits: Limits = Field(default_factory=Limits)
