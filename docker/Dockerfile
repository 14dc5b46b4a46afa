# Telemark's programs in one image. From the repository's root:
#   docker build -f docker/Dockerfile -t telemark .
# BASE is Debian 12, or an image made from it. See docs/docker.md.
ARG BASE=debian:12-slim

FROM ${BASE} AS libraries
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get -qq update \
 && apt-get -qq install --no-install-recommends \
      libcap2-bin libedit2 libglib2.0-0 libmbedtls14 libmicrohttpd12 libnng1 libprotobuf-c1 \
      libcurl3-gnutls libsnappy1v5 libgnutls30 libncursesw6 libsqlite3-0 libxxhash0 libyajl2 libzstd1 zlib1g >/dev/null \
 && apt-get clean && rm -rf /var/lib/apt/lists/*

FROM libraries AS tools
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get -qq update \
 && apt-get -qq install --no-install-recommends \
      gcc libc6-dev cmake ninja-build pkgconf protobuf-compiler protobuf-c-compiler \
      libedit-dev libglib2.0-dev libmbedtls-dev libmicrohttpd-dev libnng-dev libprotobuf-c-dev \
      libcurl4-gnutls-dev libgnutls28-dev libncurses-dev libsnappy-dev \
      libprotobuf-dev libsqlite3-dev libxxhash-dev libyajl-dev libzstd-dev zlib1g-dev >/dev/null \
 && rm -rf /var/lib/apt/lists/*

# So that an edit in docker/ compiles nothing.
FROM libraries AS source
COPY . /src
RUN rm -r /src/docker

FROM tools AS build
COPY --from=source /src /src
RUN cmake -S /src -B /build -G Ninja --log-level=WARNING -DBUILD_TESTING=OFF \
      -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE='-O2 -DNDEBUG' \
 && cmake --build /build --parallel "$(nproc)" -- --quiet \
 && DESTDIR=/staged cmake --install /build >/dev/null \
 && rm -r /build

FROM libraries
# Docker gives a user other than root no capabilities. This copy of setpriv lets start-agent pass
# on those that the container was given. Nothing else in the image can gain a privilege.
RUN groupadd --gid 7470 telemark \
 && useradd --uid 7470 --gid 7470 --home-dir /var/lib/telemark --shell /usr/sbin/nologin telemark \
 && install -d -o telemark -g telemark /var/lib/telemark /run/telemark /etc/telemark/credentials \
 && find /usr -type f -perm /6000 -exec chmod ug-s {} + \
 && install -D /usr/bin/setpriv /usr/local/libexec/setpriv-agent \
 && setcap cap_perfmon,cap_sys_admin,cap_ipc_lock,cap_net_admin,cap_syslog=p /usr/local/libexec/setpriv-agent
COPY --from=build /staged/usr/local /usr/local
COPY docker/bin /usr/local/bin
# The checkout's umask must not decide who can run them.
RUN chmod 755 /usr/local/bin /usr/local/bin/start-* && ldconfig
ENV LANG=C.UTF-8 TELEMARK_SOCKET=/run/telemark/agent.sock
USER 7470:7470
WORKDIR /var/lib/telemark
CMD ["telemark", "--help"]
