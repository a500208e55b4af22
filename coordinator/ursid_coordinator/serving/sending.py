"""Gets a message to a recipient, by HTTP or by SMTP. Errors leave addresses out, since a webhook's is a secret."""

import logging
import smtplib
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import partial

import requests

from ursid.analysis.recipients import Recipient
from ursid.errors import TransientError, UrsidError, with_retries
from ursid_coordinator.serving.messages import BODIES, Message

# If the server dies as it sends, another sends again after this long.
RESEND_SECONDS = 180
_PATIENCE_SECONDS = 60
_WAIT_SECONDS = 10
_SLACK_API = "https://slack.com/api/chat.postMessage"

log = logging.getLogger("ursid.serve")


class Couriers:
    """The threads that are sending, so that a server which stops can wait for them."""

    def __init__(self) -> None:
        self._threads: set[threading.Thread] = set()
        self.failures, self._counting = 0, threading.Lock()

    @property
    def busy(self) -> bool:
        return bool(self._threads)

    def start(self, work: Callable[[], object]) -> threading.Thread:
        def carry_out() -> None:
            try:
                work()
            except UrsidError as error:
                log.error("%s", error)
            finally:
                self._threads.remove(thread)

        self._threads.add(thread := threading.Thread(target=carry_out, name="notify", daemon=True))
        thread.start()
        return thread

    def side_by_side(self, works: Iterable[Callable[[], object]]) -> None:
        """So that a recipient that is away delays no other."""
        for thread in list(map(self.start, works)):
            thread.join()

    def send(self, message: Message, recipient: Recipient) -> bool:
        """False if the recipient is away. One that refuses the message would do so again."""
        try:
            with_retries(
                partial(_mail if recipient.service == "email" else _post, message, recipient), _PATIENCE_SECONDS
            )
        except UrsidError as error:
            who = recipient.channel if recipient.service == "email" else recipient.connection.name
            about = message.details.get("run_id") or message.status
            log.error("%s %s: `%s` was not notified: %s", message.scope.pipeline, about, who, error)
            self.count_failure()
            return not isinstance(error, TransientError)
        return True

    def count_failure(self) -> None:
        with self._counting:
            self.failures += 1


def _post(message: Message, recipient: Recipient) -> None:
    fields = recipient.connection.fields
    user = fields.get("login") or fields.get("username")
    try:
        reply = requests.post(
            recipient.address or _SLACK_API,
            json=BODIES[recipient.service](message, recipient),
            auth=(str(user).encode(), str(fields.get("password", "")).encode()) if user else None,
            headers={} if recipient.address else {"Authorization": f"Bearer {fields['api_key']}"},
            timeout=_WAIT_SECONDS,
            allow_redirects=False,
        )
        refusal = None if recipient.address or not reply.ok else reply.json().get("error")
    except requests.RequestException as error:
        raise TransientError(f"it cannot be reached ({type(error).__name__}).") from None
    if reply.status_code >= 300 or refusal:
        kind = TransientError if reply.status_code == 429 or reply.status_code >= 500 else UrsidError
        raise kind(f"it answered {refusal or reply.status_code}.")


def _mail(message: Message, recipient: Recipient) -> None:
    server, fields, context = recipient.mail_server, recipient.connection.fields, _trust(recipient)
    mail = EmailMessage()
    # Python would decode `=?utf-8?q?=0A?=` to a line break, and so begin another header.
    subject = " ".join(message.headline.split()).replace("=?", "= ?")
    mail["From"], mail["To"], mail["Subject"] = server.sender, recipient.channel, subject
    mail["Date"], mail["Message-ID"] = formatdate(), make_msgid(domain=server.sender.partition("@")[2])
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(f"{message.text}\n\n{message.link}", cte="quoted-printable")
    connect = partial(smtplib.SMTP_SSL, context=context) if server.tls == "implicit" else smtplib.SMTP
    try:
        with closing(connect(server.host, server.port, socket.gethostname(), timeout=_WAIT_SECONDS)) as client:
            if server.tls == "starttls":
                client.starttls(context=context)
            if fields.get("username"):
                client.login(str(fields["username"]), str(fields.get("password", "")))
            client.send_message(mail)
            # It has the mail, so nothing that follows is a reason to send it again.
            with suppress(OSError):
                client.quit()
    except (OSError, UnicodeError) as error:
        raise _explained(error) from None


def _trust(recipient: Recipient) -> ssl.SSLContext:
    connection, file = recipient.connection, recipient.connection.fields.get("ca_file")
    try:
        return ssl.create_default_context(cafile=file and connection.file_at(file))
    except OSError as error:
        raise connection.error(f"has a `ca_file` that cannot be read ({type(error).__name__})") from None


def _explained(error: Exception) -> UrsidError:
    """A server's own words could repeat the password."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return UrsidError(
            f"the mail server's certificate is refused: {error.verify_message}.", "Check `host` and `ca_file`."
        )
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return UrsidError("the mail server offers no STARTTLS, or no sign-in.", "Check `tls`, `port` and `username`.")
    if isinstance(error, UnicodeError):
        return UrsidError("its `host`, `username` or `password` has a character that cannot be sent.")
    refused = error.recipients.values() if isinstance(error, smtplib.SMTPRecipientsRefused) else ()
    if code := next((code for code, _ in refused), getattr(error, "smtp_code", 0)):
        hint = "Check `username` and `password`." if isinstance(error, smtplib.SMTPAuthenticationError) else ""
        return (UrsidError if code >= 500 else TransientError)(f"the mail server answered {code}.", hint)
    return TransientError(f"the mail server cannot be reached ({type(error).__name__}).")
