# One image for every Hallpass process. Gather its files first: npm run set-up && node infra/image/gather.js
# With another BASE no step runs, so it builds with no network. That needs `node` on its PATH, and `git` for a Git source.
ARG BASE=node-with-git

FROM node:24-slim AS node-with-git
# ssh refuses to run as a user who has no name.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --no-create-home --no-log-init --home-dir /nonexistent --shell /usr/sbin/nologin hallpass

FROM ${BASE}

COPY .image/ /opt/hallpass/
ENV NODE_ENV=production LD_LIBRARY_PATH=/opt/hallpass/lib
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["node", "/opt/hallpass/dist/hallpass.cjs"]
CMD ["--help"]
