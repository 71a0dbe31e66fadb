// coppice manual: the man page coppice(1), from the commands' declarations.
#include "policy/text.h"
#include "supervisor/cli/client/output.h"
#include "supervisor/cli/help.h"

namespace coppice::cli {
namespace {

constexpr std::string_view man_opening = R"(.SH SYNOPSIS
.B coppice
.I COMMAND
.RI [ OPTIONS ]
.RI [ ARGUMENTS ]
.br
.B coppice
.RI [ OPTIONS ]
.B \-\-
.IR CMD ...
.SH DESCRIPTION
Coppice runs pools of workers under cgroups, as the policy in
.BR coppice.toml (5)
says, and replaces a worker that outgrows its limit before the kernel has to kill it.
The second form is
.BR "coppice wrap" .
)";

constexpr std::string_view man_closing = R"(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
Failed.
.TP
.B 2
Bad usage, or a bad policy.
.TP
.B 3
From \fBstatus\fR: a pool is not fully ready.
.TP
.B 4
No supervisor is there, or it has no such pool or slot.
.PP
\fBwrap\fR and \fBmeasure\fR give the status of their command, or 128 plus its signal;
126 or 127 if it cannot be run; and 125 for a failure of their own.
.SH ENVIRONMENT
.TP
.B COPPICE_SOCKET
The control socket, unless \fB\-\-socket\fR or \fB\-c\fR is given.
.TP
.B NO_COLOR
Unless it is empty, output has no colour.
.SH FILES
.TP
.I /etc/coppice/coppice.toml
The default policy.
Every \fI*.toml\fR in the \fIconf.d\fR beside it is read too.
.TP
.I /run/coppice/control.sock
The default control socket of root.
Other users have theirs under \fB$XDG_RUNTIME_DIR\fR.
.SH SEE ALSO
.BR coppice.toml (5)
)";

// One line of text. What stands between backquotes is bold.
std::string roff_text(std::string_view text) {
  std::string roff = text.starts_with('.') ? "\\&" : "";
  bool bold = false;
  for (const char letter : text) {
    switch (letter) {
      case '\\': roff += "\\e"; break;
      case '-': roff += "\\-"; break;
      case '\'': roff += "\\(aq"; break;
      case '`': roff += std::exchange(bold, !bold) ? "\\fR" : "\\fB"; break;
      default: roff += letter;
    }
  }
  return roff;
}

// Indented lines are examples, and keep their shape.
std::string roff_details(std::string_view details) {
  std::string roff;
  std::string paragraph;
  const std::string ended = std::string{details} + "\n\n";
  for (const std::string_view line : split(ended, '\n')) {
    const bool example = line.starts_with(' ');
    if (!line.empty() && !example) {
      paragraph.append(paragraph.empty() ? "" : " ").append(line);
      continue;
    }
    if (!paragraph.empty())
      roff += fmt::format(".PP\n{}\n", roff_text(std::exchange(paragraph, "")));
    if (!example) continue;
    constexpr std::string_view end_example = ".EE\n";
    if (roff.ends_with(end_example)) {
      roff.resize(roff.size() - end_example.size());
    } else {
      roff += ".PP\n.EX\n";
    }
    roff.append(roff_text(line)).append("\n").append(end_example);
  }
  return roff;
}

std::string roff_command(const Command& command) {
  std::string roff =
      fmt::format(".SS \"{}\"\n{}.\n", roff_text(synopsis(command)), roff_text(command.summary));
  for (const Operand& operand : command.operands) {
    roff += fmt::format(".TP\n\\fI{}\\fR\n{}\n", roff_text(operand.name), roff_text(operand.help));
  }
  for (const Option& option : command.options) {
    roff +=
        fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff_text(spelling(option)), roff_text(option.help));
  }
  return roff + roff_details(command.details);
}

Result<int> run_manual(const Arguments& /*arguments*/) {
  std::string roff = fmt::format(
      ".\\\" Made by `./dev manual` from the commands' declarations.\n"
      ".TH COPPICE 1 \"\" Coppice\n.nh\n.ad l\n.SH NAME\ncoppice \\- {}\n{}",
      program_summary, man_opening);
  for (const auto& [topic, heading] : topic_headings) {
    roff += fmt::format(".SH {}\n", upper_case(heading));
    for (const CatalogEntry& entry : command_catalog()) {
      if (entry.topic == topic) roff += roff_command(entry.declare());
    }
  }
  return print_text(roff.append(man_closing));
}

}  // namespace

Command manual_command() {
  return {.name = "manual", .summary = "Print the man page, as roff", .run = run_manual};
}

}  // namespace coppice::cli
