# build.sh runs nfpm in the folder that it has just archived, so each src is a path in that archive.
name: invalidator
version: ${VERSION}
arch: ${GOARCH}
section: database
maintainer: The invalidator maintainers
description: |
  deletes Redis keys when the MySQL rows behind them change
  Tails the binlog of MySQL or MariaDB, maps each changed row to cache keys by
  a file of rules, and deletes those keys from Redis or Valkey, twice.
umask: 0o022
contents:
  - {src: invalidator, dst: /usr/bin/invalidator}
  - {src: deploy/invalidator.service, dst: /lib/systemd/system/invalidator.service}
  - {src: deploy/invalidator.env, dst: /etc/invalidator/invalidator.env, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: rules.yaml, dst: /usr/share/invalidator/rules.yaml}
  - {src: deploy/grants.sql, dst: /usr/share/invalidator/grants.sql}
  - {src: deploy/redis.acl, dst: /usr/share/invalidator/redis.acl}
  - {src: deploy/alerts.yaml, dst: /usr/share/invalidator/alerts.yaml}
  - {src: deploy/dashboard.json, dst: /usr/share/invalidator/dashboard.json}
  - {src: docs, dst: /usr/share/doc/invalidator, type: tree}
  - {src: completion/invalidator.bash, dst: /usr/share/bash-completion/completions/invalidator}
  - {src: completion/invalidator.zsh, dst: /usr/share/zsh/vendor-completions/_invalidator}
  - {src: completion/invalidator.fish, dst: /usr/share/fish/vendor_completions.d/invalidator.fish}
scripts:
  postinstall: ../postinst
  preremove: ../prerm
