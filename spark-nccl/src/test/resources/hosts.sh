#!/usr/bin/env bash
# Usage: unshare -rnm bash hosts.sh 4|6 JAVA [ARGUMENT...]
# Runs a local-cluster driver on a private network, with executors 0 and 1 on hosts of their own.
# Each host has lo, an eth0 on the driver's bridge, and a docker0 that leads nowhere.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
if [[ $1 == 6 ]]; then
  net=fd00:213:: docker=fd00:17::1 mask=(/64 nodad) open=[ close=]
  export JAVA_TOOL_OPTIONS=-Djava.net.preferIPv6Addresses=true
else
  net=10.213.0. docker=172.17.0.1 mask=(/24) open='' close=''
fi
shift

mount -t tmpfs none /run
ip link set lo up
ip link add switch up type bridge
ip address add "${net}9${mask[0]}" dev switch "${mask[@]:1}"
for host in 0 1; do
  ip netns add "host$host"
  ip link add "cable$host" type veth peer name eth0 netns "host$host"
  ip link set "cable$host" master switch up
  ip -n "host$host" link add docker0 type veth peer name container0
  ip -n "host$host" address add "$docker${mask[0]}" dev docker0 "${mask[@]:1}"
  ip -n "host$host" address add "$net$((host + 1))${mask[0]}" dev eth0 "${mask[@]:1}"
  for device in lo container0 docker0 eth0; do
    ip -n "host$host" link set "$device" up
  done
done

# NCCL must find its own way.
unset NCCL_SOCKET_IFNAME
# Workers start their executors with this java.
mkdir -p /run/java/bin
cat >/run/java/bin/java <<END
#!/usr/bin/env bash
words=("\$@")
for i in "\${!words[@]}"; do
  [[ \${words[i]} != --executor-id ]] || host=\$((words[i + 1] % 2))
  [[ \${words[i]} != --hostname ]] || at=\$((i + 1))
done
export SPARK_LOCAL_IP=$net\$((host + 1))
export SPARK_LOCAL_HOSTNAME="$open\$SPARK_LOCAL_IP$close"
export NCCL_HOSTID=host\$host
words[at]=\$SPARK_LOCAL_HOSTNAME
exec ip netns exec "host\$host" $(printf %q "$1") "\${words[@]}"
END
chmod +x /run/java/bin/java
JAVA_HOME=/run/java SPARK_LOCAL_IP=${net}9 SPARK_LOCAL_HOSTNAME="$open${net}9$close" exec "$@"
