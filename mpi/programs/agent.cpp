// What a launcher starts for each rank. See runtime/agent/rank_agent.hpp.

extern "C" int twinrail_run_rank_agent();

int main() { return twinrail_run_rank_agent(); }
