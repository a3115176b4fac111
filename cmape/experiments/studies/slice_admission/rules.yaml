apiVersion: cmape/v1
kind: Domain
metadata:
  name: admission-rules
  description: >
    The shares of each type of request to admit, by how much edge CPU is free. The first two tasks are the rules that
    Ordonez et al. print. They do not print the others, so those two are ours.
spec:
  types:
    Substrate:
      edge: {type: int, description: "the percentage of edge CPU that is free, rounded up to 20, 40 and so on"}
      quotas: {type: "list[float]", description: "the shares of eMBB, URLLC and MIoT requests that are tried"}

  actions:
    set_quotas:
      params: {substrate: Substrate, embb: float, urllc: float, miot: float}
      set:
        substrate.quotas: "[embb, urllc, miot]"

  tasks:
    edge_at_20:
      params: {substrate: Substrate}
      methods:
        halve_the_others:
          when: substrate.edge == 20
          do: set_quotas(substrate, 50%, 100%, 50%)
    edge_at_40:
      params: {substrate: Substrate}
      methods:
        favour_urllc:
          when: substrate.edge == 40
          do: set_quotas(substrate, 75%, 100%, 50%)
    edge_at_60:
      params: {substrate: Substrate}
      methods:
        keep_core_cpu_for_urllc:
          when: substrate.edge == 60
          do: set_quotas(substrate, 50%, 100%, 25%)
    edge_at_80_or_more:
      params: {substrate: Substrate}
      methods:
        keep_core_cpu_for_urllc:
          when: substrate.edge >= 80
          do: set_quotas(substrate, 50%, 100%, 25%)
