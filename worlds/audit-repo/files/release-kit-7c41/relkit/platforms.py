"""What a release is built for."""

PLATFORMS = ["linux-x64", "macos-arm64", "windows-x64"]


def archive_name(version, platform):
    if platform not in PLATFORMS:
        raise ValueError(f"we do not build for {platform}")
    return f"{version}-{platform}.{'zip' if platform.startswith('windows') else 'tar.gz'}"


def archive_names(version):
    return [archive_name(version, platform) for platform in PLATFORMS]
