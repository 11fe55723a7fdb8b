#include "server/security/users.hpp"

#include <gmock/gmock.h>

#include "server/config/options.hpp"

namespace cuckood::server {
namespace {

using namespace std::string_literals;

Users users_in(std::string_view text) { return {text, "cache-1"}; }

std::string complaint_about(std::string_view text) try {
  users_in(text);
  return "none";
} catch (const StartError& error) {
  return error.what();
}

TEST(UsersTest, FilesAreReadAsPeopleWriteThem) {
  for (const char* text : {"ann:pear", "ann:pear\r\nbob:fig\r\n", "\n \r\nann:pear\n\n",
                           "\uFEFFann:pear\n", "  ann : pear\t\n", "# staff\nann:pear"}) {
    EXPECT_TRUE(users_in(text).admits("ann", "pear")) << text;
  }
}

TEST(UsersTest, OnlyAWholePairIsAdmitted) {
  const Users users = users_in("ann:pear\nbob:a b:c#\n#eve:gone\n");
  EXPECT_TRUE(users.admits("bob", "a b:c#"));
  for (const auto& [user, password] : std::initializer_list<std::pair<std::string, std::string>>{
           {"ann", "pea"},
           {"ann", "pears"},
           {"ann", "pear\0"s},
           {"Ann", "pear"},
           {"an", "npear"},
           {"bob", "pear"},
           {"bob", "a b"},
           {"eve", "gone"},
           {"#eve", "gone"},
           {"", ""},
           {"ann", "pear" + std::string(256, '\0')}}) {
    EXPECT_FALSE(users.admits(user, password)) << user << " " << password;
  }
}

TEST(UsersTest, AUserMayHaveTwoPasswordsWhileOneReplacesTheOther) {
  const Users users = users_in("ann:old\nann:new\n");
  EXPECT_TRUE(users.admits("ann", "old"));
  EXPECT_TRUE(users.admits("ann", "new"));
}

TEST(UsersTest, OnlyThisHostsNameMayBeLeftOff) {
  const Users users = users_in("ann@cache-1:pear\nbob@elsewhere:fig\n");
  EXPECT_TRUE(users.admits("ann", "pear"));
  EXPECT_TRUE(users.admits("ann@cache-1", "pear"));
  EXPECT_FALSE(users.admits("bob", "fig"));
}

TEST(UsersTest, TheLimitsAreReachedButNotPassed) {
  const std::string longest(Users::kMaxFieldBytes, 'x');
  std::string text;
  for (std::size_t count = 0; count < Users::kMaxUsers; ++count) {
    text.append(longest).append(":").append(longest).append("\n");
  }
  EXPECT_TRUE(users_in(text).admits(longest, longest));
  EXPECT_EQ(complaint_about(text + "one:more"), "it has over 256 users");
  EXPECT_EQ(complaint_about("ann:x" + longest),
            "line 1 has a name or a password of over 255 bytes");
}

TEST(UsersTest, ABadLineIsNamedButNotQuoted) {
  EXPECT_EQ(complaint_about("\r\n# nobody\n"), "it has no user:password line");
  EXPECT_EQ(complaint_about("ann:pear\n\nbob fig\n"), "line 3 is not user:password");
  EXPECT_EQ(complaint_about("ann:"), "line 1 is not user:password");
  EXPECT_EQ(complaint_about(":pear"), "line 1 is not user:password");
  EXPECT_EQ(complaint_about("ann lee:pear"), "line 1 has a space in the user's name");
  EXPECT_THAT(complaint_about("a\0:\0p\0"s), testing::HasSubstr("save the file as UTF-8"));
  EXPECT_THAT(complaint_about("ann:pear\rbob:fig\r"), testing::HasSubstr("LF or CRLF"));
}

}  // namespace
}  // namespace cuckood::server
