find_package(OpenSSL 3 REQUIRED)

add_library(cuckood_protocol STATIC
  binary/parser.cpp
  binary/reply.cpp
  listing.cpp
  login.cpp
  text/admin.cpp
  text/classic.cpp
  text/meta.cpp
  text/parser.cpp
  text/reply.cpp)
target_link_libraries(cuckood_protocol PRIVATE Boost::headers OpenSSL::Crypto)
