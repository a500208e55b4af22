"""Python packages for tests."""

import zipfile


def wheel(folder, version, name="greeting", files=None):
    """A package, so that no index is needed."""
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for file, text in (files or {"greeting.py": f"VERSION = '{version}'"}).items():
            archive.writestr(file, text)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return path
