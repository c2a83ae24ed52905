"""What tasks add to the server."""

from stepwell.files.access import FilesWanted
from stepwell.identity.principals import RightsChanged
from stepwell.operations.feature import Effect, Feature
from stepwell.runs.run import RunMoved
from stepwell.tasks import (
    absence,
    assignment,
    attachments,
    background,
    calendar,
    guest_answers,
    guest_mail,
    guests,
    lifecycle,
    mail,
    notifications,
    submission,
    worklist,
)
from stepwell.tasks.handler import TaskHandler

FEATURE = Feature(
    operations=[
        worklist.find_work,
        assignment.get_task,
        assignment.claim_task,
        assignment.release_task,
        submission.submit_task,
        submission.save_task_draft,
        submission.sign_task,
        assignment.assign_task,
        assignment.list_task_assignees,
        worklist.find_unoffered_tasks,
        absence.set_away,
        absence.list_absences,
        calendar.get_calendar,
        calendar.set_calendar,
        guest_answers.submit_as_guest,
        guest_answers.upload_as_guest,
    ],
    listeners={
        FilesWanted: attachments.grant_to_viewers,
        RunMoved: notifications.notify_starter,
        RightsChanged: lifecycle.follow_rights,
    },
    step_handlers={"human": TaskHandler()},
    effects=[
        Effect(lifecycle.OVERDUE, lifecycle.fall_overdue, about=background.about_timer),
        Effect(lifecycle.REMIND, lifecycle.remind, "bulk", about=background.about_timer, pauses=True),
        Effect(absence.ENDED, absence.end_absence),
        Effect(notifications.NOTIFY, notifications.notify, "bulk", about=background.about_notice),
        Effect(guests.INVITE, guest_mail.invite, "bulk_outbound", about=background.about_notice, pauses=True),
        Effect(mail.SEND, mail.send, "bulk_outbound", about=background.about_mail, pauses=True),
    ],
    on_serve=mail.check_settings,
)
