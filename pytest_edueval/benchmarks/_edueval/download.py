"""EduEval's data has no licence, so it is not shipped, but fetched from its repository."""

from pathlib import Path

from pytest_edueval.benchmarks._data import downloaded
from pytest_edueval.benchmarks._edueval.tasks import TASK_FILES
from pytest_edueval.data.github import github_file

REPOSITORY = "Maerzs/E_edueval"
COMMIT = "d7d1bbd77d614a734306a74dc459f4a703f481a4"
SHA256 = {
    "1-1": "21e631273c1c06dd65ec802b6b2f0feda11ec06582eee98064a9cf9184e04cfe",
    "1-2": "da45168cc24a21bc87f534667a8763fd34c6b834454c979b62ec7f446d198860",
    "1-3": "0b046a1aa9c32d4da1eceb0580fa354f51cb6c35411b199aeb1e5ce9fbcdc352",
    "2-1": "7ee23c32255e1c3464b9b946f7f8bca56f344b67d2591e590096bcb0a8b66f97",
    "2-2": "dc327321561f3d406f224abe5d9bcb69b8ae1a8d63b8f0dc402257cb172f8202",
    "2-3": "e9d27ae7f4cb2ab9508bd61fe84929a2ba1533f93c69552f1e4a7cbdb3bb883b",
    "2-4": "d618fc6db196ace312acd08893eb69dc8031050e3815647b18018d18411628e5",
    "2-5": "456f5a1932b5abddb8f4a0a2e057097ebd737901034849c81cebb3daf3448e15",
    "3-1": "d5dffa7d920e1c62742893d7b9e740abfa771d3f5f5d24ea2f175b03b052b9a4",
    "3-2": "14509a9dd0a25fe9b35ce68e1d79250da0d821ee078799f42da10dbe6023111d",
    "3-3": "8ddbed23a617ea9b13e65a5c1981a935bd9d58b6fec26fe9d013d850fa8e4e31",
    "3-4": "774be8d5cffdc8b8596695ddbdbb7ab0f58800cc2cce647171aec375753099cc",
    "3-5": "2b874da44c09b8239faafa1bbb285cad46c6e93c91c5f4ec5874759e111bafb9",
    "4-1": "c2996369be9dc6470177cb0de6a052929d4b88c6d66dd4f8ffe28105d00a9795",
    "4-2": "22d3c35567bc3e6f1adaff0e8cd4655f6e524204c61d4d689512da2804a068bb",
    "4-3": "684afb272fe1101ab10cd6ec2671ae0455a034eb7cd14aff2e56007e9f491806",
    "4-4": "d660849f3a886034d4752e7142314657b3de3014c2a235c4b4c6d508251e37d2",
    "5-1": "dedfee7f380ffcf7d5e6107ffa80a1a5173ae4bbb7a2935b6e7b2d662cd7c796",
    "5-2": "351c3494a994f4cbdc01ea3008414f69ed2bd0462f34338362be3471f0c1a780",
    "5-3": "5061ef658921fcc8c378a995f6b09690306b69cd2ba1da69a714255c93653011",
    "6-1": "5f3e581c5902e220578e9ecea452a944ab2acc59ab0a7504eeca0d425f7b4373",
    "6-2": "309c0451aa464ed0384f3ba462ebdcd44919594190e6ecff0f2b8f9b7703ec66",
    "6-3": "36f432a596bf1446818c5355d705045cf6984bbdb11cdb3f521d432de4906982",
    "6-4": "25113603a75275cd42a6a98185764d66c753abf3b862c73a943b34ee120daf4c",
}


def downloaded_folder() -> Path:
    """The cached copy of the data, fetched at the first use."""
    return downloaded("edueval", _download)


def _download(folder: Path) -> str:
    for number, task_file in TASK_FILES.items():
        github_file(
            REPOSITORY, COMMIT, f"Edata/{task_file.path}", SHA256[number], folder / task_file.path
        )
    return f"{REPOSITORY}@{COMMIT}"
