find_package(OpenSSL 3 REQUIRED)

add_layer(protocol/tls OpenSSL::SSL)
set(unit protocol)
add_layer(protocol/model)
add_layer(protocol/text cuckood_protocol_model OpenSSL::Crypto)
add_layer(protocol/binary cuckood_protocol_model Boost::headers)
add_layer(protocol cuckood_protocol_binary cuckood_protocol_text)
