"""The flags that say where `check` may look inside images."""

from dataclasses import dataclass

from podwright.cli.inquiry import Inquiry
from podwright.cli.option_groups import option_group
from podwright.manifests.reader import Reading


@dataclass
class ImageSources:
    def add_to(self, inquiry: Inquiry, reading: Reading) -> Reading:
        return reading


image_options = option_group("images", ImageSources)
