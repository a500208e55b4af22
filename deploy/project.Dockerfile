# The coordinator's image on Kubernetes: Ursid with a project in it. Build it from a fresh clone of the project.
ARG URSID_IMAGE=ursid
FROM ${URSID_IMAGE}
COPY --chown=1000:1000 . /project
