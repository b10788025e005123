"""The artifact of a Bucket."""

import hashlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from flux_components.clients.bucket.s3 import Bucket, Listed, NoBucketError
from flux_components.clients.bucket.signatures import Keys
from flux_components.clients.http.downloads import Downloader
from flux_components.clients.http.routes import Route
from flux_components.clients.ignore_rules import IGNORE_FILE
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources import limits
from flux_components.forecast.sources.contents import Fetched, clean_path
from flux_components.forecast.sources.ignoring import Ignoring
from flux_components.forecast.sources.memory import Memory
from flux_components.forecast.sources.request import Request

_PARALLEL_READS = 8


def fetch(request: Request, memory: Memory) -> Fetched:
    spec, provider = request.spec, request.spec.get("provider", "generic")
    if provider not in ("generic", "aws") and "secretRef" in spec:
        raise NotForeseenError("its source is a bucket that is not read through the S3 API")
    request.refuse_identity(needs_provider="secretRef" not in spec and (provider != "generic" or "sts" in spec))
    credentials = request.credentials("secretRef", "accesskey", "secretkey") | request.route()
    if "secretRef" in spec and not {"accesskey", "secretkey"} <= credentials.keys():
        raise NotForeseenError("the Secret of its source lacks accesskey or secretkey")
    key = request.key(credentials, "endpoint", "bucketName", "region", "insecure", "prefix", "ignore")
    return memory.once(key, lambda: _connect_and_read(request, credentials))


def _connect_and_read(request: Request, credentials: Mapping[str, str]) -> Fetched:
    spec, deadline = request.spec, limits.Deadline()
    keys = Keys(credentials["accesskey"], credentials["secretkey"]) if "accesskey" in credentials else None
    endpoint = f"{'http' if spec.get('insecure') else 'https'}://{spec['endpoint']}"
    with Downloader(Route.of(credentials, request.check_host), deadline.check()) as http:
        try:
            return _read(request, Bucket(http, endpoint, spec["bucketName"], spec.get("region", ""), keys), deadline)
        except NoBucketError:
            raise FluxFailsError(f"the bucket {spec['bucketName']!r} of its source does not exist") from None


def _read(request: Request, bucket: Bucket, deadline: limits.Deadline) -> Fetched:
    # Flux reads only the top folder's rules, whatever the prefix. It stores that file, and has no defaults here.
    rules = bucket.read(IGNORE_FILE, limits.IGNORE_SIZE_LIMIT)
    files = {} if rules is None else {IGNORE_FILE: rules}
    ignoring = Ignoring(files, request.spec.get("ignore", ""), with_defaults=False)
    listed = {item.key: item for item in _files_in(bucket, request.spec.get("prefix", ""))}
    paths = {key: clean_path(key) for key in listed}
    kept = [listed[key] for key in sorted(ignoring.kept(listed, deadline))]
    limits.check_count(len(kept), limits.FILE_LIMIT, "files")
    limits.check_size(sum(item.size for item in kept), limits.SIZE_LIMIT)
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        for item, content in zip(kept, pool.map(lambda item: _content(bucket, item), kept), strict=True):
            files[paths[item.key]] = content
    index = "".join(f"{item.key} {item.etag}\n" for item in kept)
    return Fetched.of(f"sha256:{hashlib.sha256(index.encode()).hexdigest()}", files)


def _files_in(bucket: Bucket, prefix: str) -> Iterator[Listed]:
    for count, item in enumerate(bucket.objects(prefix), start=1):
        limits.check_count(count, limits.ENTRY_LIMIT, "files and folders")
        if item.key.rpartition("/")[2] and item.key != IGNORE_FILE:
            yield item


def _content(bucket: Bucket, item: Listed) -> bytes:
    if (content := bucket.read(item.key, item.size)) is None:
        raise NotForeseenError("its source changed while it was read")
    return content
