twinrail_library(core
  ack_window.cpp agenda.cpp channel_receive.cpp channel_recovery.cpp channel_send.cpp endpoint.cpp inbox.cpp
  link_receiver.cpp link_sender.cpp matcher.cpp outbox.cpp parameters.cpp payload.cpp requests.cpp scheduler.cpp
  wire.cpp)
target_link_libraries(twinrail_core PUBLIC twinrail_headers PRIVATE PkgConfig::isal)

get_target_property(sources twinrail_core SOURCES)
twinrail_hot_path(${sources})
