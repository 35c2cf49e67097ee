<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="world" routing="Full">
    <cluster id="west" prefix="west-" suffix="" radical="0-1" speed="1Gf" bw="10Gbps" lat="5us" router_id="west-gate"/>
    <cluster id="east" prefix="east-" suffix="" radical="0-1" speed="1Gf" bw="10Gbps" lat="5us" router_id="east-gate"/>
    <link id="long-haul" bandwidth="1Gbps" latency="80ms"/>
    <zoneRoute src="west" dst="east" gw_src="west-gate" gw_dst="east-gate">
      <link_ctn id="long-haul"/>
    </zoneRoute>
  </zone>
</platform>
