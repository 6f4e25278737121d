"""Connects DVC 3 to s3fs, the library that DVC's S3 plugin uses. conda-forge has that plugin only for DVC 2."""
import os
from functools import cached_property

import s3fs
from dvc_objects.fs.base import ObjectFileSystem


class S3FileSystem(ObjectFileSystem):
    protocol = "s3"
    PARAM_CHECKSUM = "etag"

    @cached_property
    def fs(self):
        return s3fs.S3FileSystem(endpoint_url=os.environ["AWS_ENDPOINT_URL"])

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("s3://")

    def unstrip_protocol(self, path):
        return "s3://" + path
