import { type JSX, render } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { type Atlas, atlasOf } from '../../inspect/progress.ts';
import { fetchModules, fetchOutline } from './api.ts';
import { Chart } from './chart.tsx';
import { Chat } from './chat.tsx';
import { momentOf, turnUpTo } from './moment.ts';
import { type Session, useSession } from './session.ts';
import { stepsOf } from './steps.ts';
import { Timeline } from './timeline.tsx';

function Page({ modules }: { modules: string[] }): JSX.Element {
  const [module, setModule] = useState(
    modules.find((one) => `#${encodeURIComponent(one)}` === location.hash) ?? (modules[0] as string),
  );
  const [chats, setChats] = useState(0);
  const pick = (picked: string): void => {
    history.replaceState(null, '', `#${encodeURIComponent(picked)}`);
    setModule(picked);
  };
  return (
    <>
      <header>
        <h1>agentchart</h1>
        <select aria-label="Module" value={module} onChange={(event) => pick(event.currentTarget.value)}>
          {modules.map((one) => (
            <option key={one} value={one}>
              {one}
            </option>
          ))}
        </select>
        <button type="button" onClick={() => setChats(chats + 1)}>
          New chat
        </button>
      </header>
      <Module key={`${chats} ${module}`} module={module} />
    </>
  );
}

function Module({ module }: { module: string }): JSX.Element {
  const [atlas, setAtlas] = useState<Atlas | Error>();
  useEffect(() => void fetchOutline(module).then(atlasOf).then(setAtlas, setAtlas), [module]);
  if (atlas instanceof Error)
    return (
      <p class="notice error" role="alert">
        {atlas.message}
      </p>
    );
  return atlas ? <Workbench module={module} atlas={atlas} /> : <p class="notice">Loading {module}…</p>;
}

function Workbench({ module, atlas }: { module: string; atlas: Atlas }): JSX.Element {
  const session = useSession(module);
  const { log } = session;
  const [cursor, setCursor] = useState<number>();
  const at = cursor ?? log.length - 1;
  const next = log.findIndex(({ type }, index) => type === 'message' && index > at);
  const end = (next < 0 ? log.length : next) - 1;
  const steps = useMemo(() => stepsOf(atlas, log), [atlas, log]);
  const moment = useMemo(() => momentOf(atlas, turnUpTo(log, at)), [atlas, log, at]);
  const whole = useMemo(() => momentOf(atlas, turnUpTo(log, end)), [atlas, log, end]);
  const made = log.filter(({ type }) => type === 'request').length;
  const saved = steps.filter(({ isSaving }) => isSaving).length;
  const following: Session = {
    ...session,
    send(message) {
      setCursor(undefined);
      session.send(message);
    },
    answer(...given) {
      setCursor(undefined);
      session.answer(...given);
    },
  };
  return (
    <main>
      <p class="totals">
        Model calls <span class="badge">{made} made</span> <span class="badge saved">{saved} saved</span>
      </p>
      <Chat session={following} />
      <Chart atlas={atlas} moment={moment} whole={whole} />
      <Timeline steps={steps} cursor={cursor} select={setCursor} />
    </main>
  );
}

render(<Page modules={await fetchModules()} />, document.body);
