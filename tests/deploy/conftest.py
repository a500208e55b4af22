import pytest

from support.deployments import Checkout, Container, kustomized, pods_in


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    return Checkout(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="session")
def services(checkout):
    return checkout.services()


@pytest.fixture(scope="session")
def manifests():
    return kustomized()


@pytest.fixture(scope="session")
def pods(manifests):
    return pods_in(manifests)


@pytest.fixture(params=["compose", "kubernetes"])
def containers(request, checkout):
    if request.param == "compose":
        services = request.getfixturevalue("services")
        return {name: Container.of_service(each) for name, each in services.items() if "command" in each}
    secrets = checkout.variables() | {"URSID_STATE": "postgresql://store"}
    return {name: Container.of_pod(pod, secrets) for name, pod in request.getfixturevalue("pods").items()}
