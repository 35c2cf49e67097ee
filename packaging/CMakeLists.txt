include(CMakePackageConfigHelpers)
set(shared_files ${CMAKE_INSTALL_DATADIR}/twinrail)

# Nothing installed names the prefix, so the tree works wherever it is put.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(twinrail PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})

install(TARGETS twinrail)
install(TARGETS twinrail_shared twinrail_headers EXPORT twinrail FILE_SET HEADERS)
if(TWINRAIL_OFI)
  set_target_properties(twinrail_agent PROPERTIES INSTALL_RPATH $ORIGIN/..)
  install(TARGETS twinrail_provider twinrail_agent twinrail_trial DESTINATION ${CMAKE_INSTALL_LIBDIR}/twinrail-mpi)
endif()
install(EXPORT twinrail NAMESPACE twinrail:: FILE twinrailConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/twinrail)
write_basic_package_version_file(twinrailConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/twinrailConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/twinrail)
configure_file(twinrail.pc.in twinrail.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/twinrail.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_custom_command(OUTPUT scenario.schema.json twinrail.1 DEPENDS twinrail man_page
  COMMAND twinrail schema > scenario.schema.json
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man_page $<TARGET_FILE:twinrail> > twinrail.1
  COMMENT "Writing the schema and the man page" VERBATIM)
add_custom_target(twinrail_documents ALL DEPENDS scenario.schema.json twinrail.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/scenario.schema.json ../README.md ../LICENSE DESTINATION ${shared_files})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/twinrail.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME twinrail)
install(DIRECTORY ../docs ../examples DESTINATION ${shared_files} PATTERN build EXCLUDE)
install(DIRECTORY ../scenarios/examples DESTINATION ${shared_files}/scenarios)

install(FILES ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ../third_party/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME dependencies.md)
set(notices echarts/LICENSE echarts/NOTICE echarts/licenses/LICENSE-d3 zrender/LICENSE)
foreach(notice ${notices})
  cmake_path(GET notice PARENT_PATH folder)
  install(FILES ${page_licences}/${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${folder})
endforeach()

if(NOT is_source_package)
  add_custom_target(twinrail_source_package DEPENDS twinrail_reports
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/source_package ${PROJECT_BINARY_DIR}/twinrail-${PROJECT_VERSION}
      ${PROJECT_BINARY_DIR}/reports/report.html ${page_licences} ${notices}
    COMMENT "Packing the sources" VERBATIM)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The twinrail authors")
set(CPACK_PACKAGE_DESCRIPTION "The command, the C++ library, the manual and examples.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(TWINRAIL_OFI)
  # It is loaded at run time, where dpkg-shlibdeps does not see it.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libfabric1)
endif()
if(TWINRAIL_VERBS)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ibverbs-providers)
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
