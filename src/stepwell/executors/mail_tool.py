"""tool:mail.send."""

from stepwell.core import clock, limits
from stepwell.core.attachments import StoredFile, safe_name
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.executors.requests import Request
from stepwell.outbound.failures import Failure
from stepwell.outbound.mail import send_mail
from stepwell.outbound.mime import Attachment, Mail, NotAnAddress, parse_recipient

_MOST_FILE_MIB = 20


def send(request: Request) -> JsonObject:
    """Raises Failure, which is `passing` only if the mail server is known not to have taken the mail."""
    given = request.given
    try:
        to = list(map(parse_recipient, [given["to"]] if isinstance(given["to"], str) else given["to"]))
    except NotAnAddress as error:
        raise Failure(f"The mail was sent to nobody: {error}. Give several as a list.") from None
    stored = [request.input_files["files", index] for index in range(len(given.get("files", ())))]
    if (size := sum(each["size"] for each in stored)) > _MOST_FILE_MIB * limits.MIB:
        raise Failure(f"A mail carries at most {_MOST_FILE_MIB} MiB of files, and these have {size:,} bytes.")
    attachments = [_attachment(request, each) for each in stored]
    mail = Mail(new_id(), clock.now(), to, given["subject"], given["text"], attachments)
    send_mail(request.services.settings, mail)
    return {"message_id": mail.message_id}


def _attachment(request: Request, file: StoredFile) -> Attachment:
    with request.open_file(file) as content:
        return Attachment(safe_name(file["name"]), file["media_type"], content.read())
