from huggingface_hub.utils import tqdm

def snapshot_download(
    repo_id: str,
    *,
    allow_patterns: list[str],
    ignore_patterns: list[str],
    local_files_only: bool,
    tqdm_class: type[tqdm],
) -> str: ...
def hf_hub_download(repo_id: str, filename: str, *, local_files_only: bool) -> str: ...
