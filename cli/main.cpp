#include "twinrail/run.hpp"

int main(int argc, char** argv) { return twinrail::run_command_line(argc, argv); }
