# One image for every Hallpass process. Gather its files first: npm run set-up && node infra/image/gather.js
# It has no RUN step, so it builds with no network. The base needs only `node` on its PATH.
ARG BASE=node:24-slim
FROM ${BASE}

COPY .image/ /opt/hallpass/
ENV NODE_ENV=production LD_LIBRARY_PATH=/opt/hallpass/lib
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["node", "/opt/hallpass/dist/hallpass.cjs"]
CMD ["--help"]
