"""The client's calls for files, models, datasets and grants: everything that comes before a plan."""

from collections.abc import Iterator

from foreseal.client.connection import Connection
from foreseal.client.sources import Source, Table, as_source
from foreseal.client.study import D, Fields, Local, LocalDataset, LocalExternal, LocalModel, parse
from foreseal.client.transport import Filter, segment
from foreseal.client.uploads import upload
from foreseal.client.weights import frozen_external
from foreseal.schema.datasets import (
    Batch,
    Dataset,
    DatasetView,
    Declaration,
    ErasedFile,
    FileReference,
    FileView,
    Grant,
    GrantView,
    Part,
    Reason,
)
from foreseal.schema.models import Model
from foreseal.schema.registration import RegisteredModel
from foreseal.schema.report import Declared


class RegistryCalls(Connection):
    def upload(self, file: Table | Source) -> FileView:
        return upload(self._transport, as_source(file), self._progress)

    def erase_file(self, file: str, reason: str) -> None:
        """Destroys the key of an uploaded file that nothing needs, such as one that was refused."""
        self._transport.post(ErasedFile, f"/v1/files/{segment(file)}/erasure", parse(Reason, {"reason": reason}))

    def files(self) -> Iterator[FileView]:
        return self._transport.each(FileView, "/v1/files")

    def register_model(self, model: Model | Fields) -> RegisteredModel:
        return self._transport.post(RegisteredModel, "/v1/models", self._with_ids(model, LocalModel, Model))

    def model(self, model: str) -> RegisteredModel:
        return self._transport.get(RegisteredModel, f"/v1/models/{segment(model)}")

    def models(self, **filters: Filter) -> Iterator[RegisteredModel]:
        """The filters are `name`, `sha256`, `project`, `owner` and `order`."""
        return self._transport.each(RegisteredModel, "/v1/models", **filters)

    def withdraw_model(self, model: str, reason: str) -> RegisteredModel:
        """Frees the name and version of a model that no unblinded plan used, and withdraws its waiting plans."""
        body = parse(Reason, {"reason": reason})
        return self._transport.post(RegisteredModel, f"/v1/models/{segment(model)}/withdrawal", body)

    def erase_development(self, model: str, reason: str) -> RegisteredModel:
        """Destroys the keys of the model's development list. This cannot be undone."""
        body = parse(Reason, {"reason": reason})
        return self._transport.post(RegisteredModel, f"/v1/models/{segment(model)}/erasure", body)

    def register_dataset(self, dataset: Dataset | Fields) -> DatasetView:
        return self._transport.post(DatasetView, "/v1/datasets", self._with_ids(dataset, LocalDataset, Dataset))

    def attach(self, dataset: str, part: Part, file: Table) -> DatasetView:
        """Supplies the cohort or the outcomes, or replaces a wrong file, while the dataset is still blind."""
        path = f"/v1/datasets/{segment(dataset)}/{segment(part)}"
        return self._transport.post(DatasetView, path, FileReference(file=self.upload(file).id))

    def add_batch(self, dataset: str, file: Table, *, replace_unseen: bool = False) -> DatasetView:
        """Adds new patients with their outcomes, or puts them in place of the batches that no look has seen."""
        body = Batch(file=self.upload(file).id, replace_unseen=replace_unseen)
        return self._transport.post(DatasetView, f"/v1/datasets/{segment(dataset)}/batches", body)

    def dataset(self, dataset: str) -> DatasetView:
        return self._transport.get(DatasetView, f"/v1/datasets/{segment(dataset)}")

    def datasets(self, **filters: Filter) -> Iterator[DatasetView]:
        """The filters are `state`, `project`, `owner` and `order`."""
        return self._transport.each(DatasetView, "/v1/datasets", **filters)

    def erase_dataset(self, dataset: str, reason: str) -> DatasetView:
        """Destroys the keys of its files, and so erases any other dataset on them. This cannot be undone."""
        body = parse(Reason, {"reason": reason})
        return self._transport.post(DatasetView, f"/v1/datasets/{segment(dataset)}/erasure", body)

    def declare(self, dataset: str, other_patients_than: str, reason: str) -> Declared:
        """Sets aside a false match between this dataset and another dataset, or an evaluation that a check shows."""
        body = parse(Declaration, {"other_patients_than": other_patients_than, "reason": reason})
        return self._transport.post(Declared, f"/v1/datasets/{segment(dataset)}/declarations", body)

    def confirm_dataset(self, dataset: str, reason: str) -> DatasetView:
        """After a restore that could not tell what was lost, confirms that the dataset's history is whole."""
        body = parse(Reason, {"reason": reason})
        return self._transport.post(DatasetView, f"/v1/datasets/{segment(dataset)}/confirmation", body)

    def grant(self, dataset: str, principal: str, *, plan_digest: str | None = None) -> GrantView:
        """Lets an analyst unblind the dataset: for any plan, or for one exact version."""
        body = parse(Grant, {"principal": principal, "plan_digest": plan_digest})
        return self._transport.post(GrantView, f"/v1/datasets/{segment(dataset)}/grants", body)

    def grants(self, dataset: str) -> Iterator[GrantView]:
        return self._transport.each(GrantView, f"/v1/datasets/{segment(dataset)}/grants")

    def revoke_grant(self, dataset: str, grant: str) -> None:
        self._transport.send("DELETE", f"/v1/datasets/{segment(dataset)}/grants/{segment(grant)}")

    def _with_ids(self, document: D | Fields, local: type[Local], wire: type[D]) -> D:
        """The document as the service takes it. It is checked whole before any file or part of it is sent."""
        if isinstance(document, wire) and not isinstance(document, Local):
            return document
        return parse(wire, {name: self._send_part(part) for name, part in parse(local, document)})

    def _send_part(self, part: object) -> object:
        match part:
            case Source():
                return self.upload(part).id
            case LocalModel():
                return self.register_model(part).id
            case LocalDataset():
                return self.register_dataset(part).id
            case LocalExternal():
                return frozen_external(part)
            case Local():
                return {name: self._send_part(inner) for name, inner in part}
            case list():
                return list(map(self._send_part, part))
        return part
