# From the project's folder: docker build -f deploy/Dockerfile -t cmape .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=postgres,openflow
COPY . /source
RUN python -m venv /opt/cmape \
 && /opt/cmape/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[$EXTRAS]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/cmape /opt/cmape
RUN useradd --system --uid 9464 --home-dir /var/lib/cmape cmape \
 && install -d -o cmape -m 0700 /var/lib/cmape
ENV PATH=/opt/cmape/bin:$PATH CMAPE_STATE_DIR=/var/lib/cmape NUMBA_CACHE_DIR=/var/lib/cmape/kernels
USER 9464
VOLUME /var/lib/cmape
EXPOSE 9464
HEALTHCHECK --start-period=3m CMD ["env", "no_proxy=*", "python", "-c", \
  "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/-/healthy')"]
ENTRYPOINT ["cmape"]
CMD ["run", "--listen", "0.0.0.0:9464"]
