# Any Debian with Python 3.15 and its venv module.
ARG BASE_IMAGE=python:3.15-slim-trixie

FROM ${BASE_IMAGE} AS base
# Debian keeps only the newest version of a package, so a pinned one would stop the build.
# git depends on Perl, but none of the commands that the gate runs does.
# hadolint ignore=DL3008
RUN command -v git || { \
      apt-get update \
      && apt-get install --yes --no-install-recommends ca-certificates git \
      && rm -rf /var/lib/apt/lists/* /var/cache/apt /var/cache/debconf /usr/share/doc /usr/share/locale \
        /usr/share/perl /usr/lib/*/perl /usr/lib/*/libperl.so* \
        /usr/bin/git-shell /usr/bin/scalar /usr/lib/git-core/scalar /usr/lib/git-core/git-shell \
        /usr/lib/git-core/git-daemon /usr/lib/git-core/git-http-backend /usr/lib/git-core/git-http-push \
        /usr/lib/git-core/git-imap-send /usr/lib/git-core/git-sh-i18n--envsubst; }

FROM base AS dependencies
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends binutils && rm -rf /var/lib/apt/lists/*
COPY requirements/installer.txt requirements/image.txt requirements/prepare_image.py /opt/requirements/
RUN python3 -m venv /opt/installer \
    && /opt/installer/bin/pip install --no-cache-dir --require-hashes --requirement /opt/requirements/installer.txt \
    && python3 -m venv --without-pip /opt/venv \
    && /opt/venv/bin/python /opt/requirements/prepare_image.py install
COPY schemas /opt/split-gate/schemas
COPY gate /opt/split-gate/gate
RUN /opt/venv/bin/python /opt/requirements/prepare_image.py prune

FROM base
ENV PATH=/opt/venv/bin:$PATH
COPY --from=dependencies /opt/venv /opt/venv
COPY --from=dependencies /opt/split-gate /opt/split-gate
COPY requirements/prepare_image.py /opt/split-gate/
RUN python /opt/split-gate/prepare_image.py compile

# No shell, which would drop inputs with a hyphen. -I keeps the workspace's files off the import path.
# No USER either: GitHub requires root to read the workspace.
ENTRYPOINT ["python", "-I", "-m", "gate.action"]
