"""A pod's volumes, and the storage objects behind them."""

from typing import Any, ClassVar

from msgspec import field

from podwright.model.objects.containers import ResourceList, Resources
from podwright.model.objects.meta import Int32, Object, ObjectMeta, Status, Struct
from podwright.model.objects.quantity import Quantity
from podwright.model.objects.selectors import LabelSelector, NodeSelector


class KeyToPath(Struct, frozen=True):
    key: str = ""
    path: str = ""


class ConfigVolume(Struct, frozen=True):
    """A ConfigMap or a Secret as files. A `secret` volume has `secret_name`; the others have `name`."""

    name: str = ""
    secret_name: str = ""
    items: tuple[KeyToPath, ...] = ()
    optional: bool = False


class Projection(Struct, frozen=True):
    config_map: ConfigVolume | None = None
    secret: ConfigVolume | None = None


class Projected(Struct, frozen=True):
    sources: tuple[Projection, ...] = ()


class HostPath(Struct, frozen=True):
    path: str = ""
    type: str = ""


class EmptyDir(Struct, frozen=True):
    medium: str = ""
    size_limit: Quantity | None = None


class ClaimVolume(Struct, frozen=True):
    claim_name: str = ""
    read_only: bool = False


class Csi(Struct, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class ClaimSpec(Struct, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""
    volume_mode: str = "Filesystem"
    resources: Resources = Resources()
    selector: LabelSelector | None = None


class ClaimTemplate(Struct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: ClaimSpec = ClaimSpec()


class Ephemeral(Struct, frozen=True):
    volume_claim_template: ClaimTemplate = ClaimTemplate()


class VolumeSource(Struct, frozen=True):
    """The sources that a pod's volume and a PersistentVolume have in common."""

    host_path: HostPath | None = None
    csi: Csi | None = None
    aws_elastic_block_store: dict[str, Any] | None = None
    azure_disk: dict[str, Any] | None = None
    gce_persistent_disk: dict[str, Any] | None = None
    iscsi: dict[str, Any] | None = None
    rbd: dict[str, Any] | None = None
    cephfs: dict[str, Any] | None = None
    nfs: dict[str, Any] | None = None


class Volume(VolumeSource, frozen=True):
    name: str = ""
    config_map: ConfigVolume | None = None
    secret: ConfigVolume | None = None
    projected: Projected | None = None
    empty_dir: EmptyDir | None = None
    persistent_volume_claim: ClaimVolume | None = None
    ephemeral: Ephemeral | None = None
    azure_file: dict[str, Any] | None = None
    fc: dict[str, Any] | None = None
    git_repo: dict[str, Any] | None = None

    @property
    def in_tree_driver(self) -> str | None:
        """The field's name, where the pod names its storage itself and not through a claim or CSI."""
        names = zip(self.__struct_fields__, self.__struct_encode_fields__, strict=True)
        return next((written for name, written in names if isinstance(getattr(self, name), dict)), None)


class PhaseStatus(Status, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(Object, frozen=True):
    plural: ClassVar[str] = "persistentvolumeclaims"

    spec: ClaimSpec = ClaimSpec()
    status: PhaseStatus = PhaseStatus()

    @property
    def single_node(self) -> bool:
        """Whether its volume can be attached to only one node at a time."""
        return bool(self.spec.access_modes) and not {"ReadWriteMany", "ReadOnlyMany"} & set(self.spec.access_modes)


class VolumeNodeAffinity(Struct, frozen=True):
    required: NodeSelector | None = None


class ClaimRef(Struct, frozen=True):
    namespace: str = ""
    name: str = ""


class PersistentVolumeSpec(VolumeSource, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: ResourceList = {}
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    claim_ref: ClaimRef | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()


class PersistentVolume(Object, frozen=True):
    plural: ClassVar[str] = "persistentvolumes"
    namespaced: ClassVar[bool] = False

    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: PhaseStatus = PhaseStatus()


class TopologyRequirement(Struct, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Struct, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(Object, frozen=True):
    api: ClassVar[str] = "storage.k8s.io/v1"
    plural: ClassVar[str] = "storageclasses"
    namespaced: ClassVar[bool] = False

    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class CsiDriverSpec(Struct, frozen=True):
    attach_required: bool = True
    storage_capacity: bool = False


class CSIDriver(Object, frozen=True):
    api: ClassVar[str] = "storage.k8s.io/v1"
    plural: ClassVar[str] = "csidrivers"
    namespaced: ClassVar[bool] = False

    spec: CsiDriverSpec = CsiDriverSpec()


class AttachLimit(Struct, frozen=True):
    count: Int32 | None = None


class CsiNodeDriver(Struct, frozen=True):
    name: str = ""
    node_id: str = field(default="", name="nodeID")
    allocatable: AttachLimit = AttachLimit()


class CsiNodeSpec(Struct, frozen=True):
    drivers: tuple[CsiNodeDriver, ...] = ()


class CSINode(Object, frozen=True):
    api: ClassVar[str] = "storage.k8s.io/v1"
    plural: ClassVar[str] = "csinodes"
    namespaced: ClassVar[bool] = False

    spec: CsiNodeSpec = CsiNodeSpec()
